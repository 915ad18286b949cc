extends Control
## Start it three times. Create a zone in one game, paste its invitation into the others, and then
## close the first.

const Transport := preload("res://transport.gd")

@onready var invitation: LineEdit = %Invitation
@onready var status: Label = %Status


func _ready() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	add_child(Transport.new(NetZone, "127.0.0.1"))
	NetZone.zone_entered.connect(_publish_invitation.unbind(1))
	NetZone.host_changed.connect(_publish_invitation.unbind(2))
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: status.text = text)


func _process(_delta: float) -> void:
	if NetZone.in_zone:
		var present := NetZone.peer_ids().filter(
			func(id: String) -> bool: return not NetZone.is_away(id)
		)
		var role := "hosts" if NetZone.is_hosting() else "is a guest"
		status.text = "This game %s. Pilots: %d" % [role, present.size()]


func create() -> void:
	NetZone.create({}, "Host")


func join() -> void:
	var text := invitation.text.strip_edges()
	NetZone.join(text.get_slice(" ", 0), "Guest", text.get_slice(" ", 1))


## With Steam, the host would write these two into its lobby's data.
func _publish_invitation() -> void:
	if NetZone.is_hosting():
		invitation.text = "%s %s" % [NetZone.code, NetZone.transport_address]
		print("invitation: ", invitation.text)
