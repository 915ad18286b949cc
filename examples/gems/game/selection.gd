class_name Selection
extends RefCounted
## What the player has picked on the screen. Nobody else knows of it.

const NONE := Vector2i(-1, -1)

var board := 0
var cell := NONE
## The stone that is being moved.
var lifted := NONE


func clear() -> void:
	cell = NONE
	lifted = NONE
