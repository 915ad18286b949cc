class_name WindSound
extends LoopPlayer
## The rush of air, which gets louder and brighter with the airspeed.

var _glider: Glider


func _init(glider: Glider) -> void:
	super(Synth.noise())
	_glider = glider


func _process(delta: float) -> void:
	# A tow moves the wing without changing its airspeed.
	var speed := _glider.velocity.length() if _glider.phase == "TOW" else _glider.airspeed
	var share := minf(speed / Glider.FAST_SPEED, 1.0)
	follow(share * share, 0.6 + share, delta)
