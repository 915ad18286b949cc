extends "res://addons/deltaplan_net/lan_discovery.gd"
