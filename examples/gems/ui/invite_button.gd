class_name InviteButton
extends Button
## Copies the zone's invitation, as a link if the game has a page. Says when a copy is stale.


func _init() -> void:
	text = "Copy " + _noun()
	NetZone.invitation_changed.connect(_on_invitation_changed.unbind(1))


func _pressed() -> void:
	DisplayServer.clipboard_set(NetZone.invitation_link)
	text = "Copied. Paste it into a chat."


func _on_invitation_changed() -> void:
	text = "Copy the new " + _noun()


func _noun() -> String:
	return "invitation" if NetZone.invitation_link == NetZone.invitation else "invitation link"
