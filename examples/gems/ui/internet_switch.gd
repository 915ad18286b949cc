class_name InternetSwitch
extends VBoxContainer
## Asks the router to let far friends in, and says how that went. A guest who switches it on can
## take over for them.

var _verdict: Label


func _init() -> void:
	var switch := CheckButton.new()
	switch.text = "Open to the internet" if NetZone.is_hosting() else "Host if the host leaves"
	switch.button_pressed = NetZone.port_mapping
	switch.toggled.connect(func(is_on: bool) -> void: NetZone.port_mapping = is_on)
	Look.target(self, switch)
	Look.paragraph(self, "That opens a port in your router, and the others learn its address.", 13)
	_verdict = Look.paragraph(self, "", 13)
	NetZone.reachability_changed.connect(_show_verdict)
	_show_verdict(NetZone.reachability, NetZone.reachability_text)


func _show_verdict(code: String, text: String) -> void:
	var color := Look.GOOD if NetZone.is_reachable else Look.BAD
	match code:
		NetZone.REACH_NOT_ASKED, NetZone.REACH_ASKING:
			color = Look.MUTED
		NetZone.REACH_MAPPED, NetZone.REACH_PUBLIC_ADDRESS:
			text += " Send them an invitation."
		NetZone.REACH_OTHER_ROUTE:
			text += " Try without the VPN."
		NetZone.REACH_NO_ROUTER, NetZone.REACH_REFUSED, NetZone.REACH_DOUBLE_NAT:
			text += " A friend could host instead."
		NetZone.REACH_IPV6_ONLY, NetZone.REACH_NO_INTERNET:
			text += " Friends on this network can still join."
	_verdict.text = text
	_verdict.visible = text != ""
	_verdict.add_theme_color_override("font_color", color)
