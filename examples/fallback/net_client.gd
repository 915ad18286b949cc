extends "res://addons/deltaplan_net/net_client.gd"
