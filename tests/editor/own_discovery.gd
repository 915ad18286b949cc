extends "res://addons/deltaplan_net/lan_discovery.gd"
## An autoload of the game's own, as after a migration.
