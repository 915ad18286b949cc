extends SceneTree
## Prints why the exported pack that it runs in has no library.


func _init():
	var addon = "res://addons/deltaplan_net"
	print("diagnosis: ", load(addon + "/library_file.gd").diagnose(addon))
	quit()
