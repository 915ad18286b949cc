class_name InviteButton
extends Button
## Copies the zone's invitation, and says when the copy is out of date.


func _init() -> void:
	text = "Copy invitation"
	NetZone.invitation_changed.connect(_on_invitation_changed.unbind(1))


func _pressed() -> void:
	DisplayServer.clipboard_set(NetZone.invitation)
	text = "Copied. Paste it into a chat."


func _on_invitation_changed() -> void:
	text = "Copy the new invitation"
