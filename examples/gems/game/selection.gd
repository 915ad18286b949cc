class_name Selection
extends RefCounted
## What the player has picked on the screen. Nobody else knows of it.

const NONE := Vector2i(-1, -1)

var board := 0
var cell := NONE
## The stone that is being moved.
var lifted := NONE
## The towers that the player would rather not use up, the dearest last.
var spared: Array[Vector2i] = []


func clear() -> void:
	cell = NONE
	lifted = NONE
	spared = []


## What `spared` would be with that tower as the dearest.
func sparing(tower: Vector2i) -> Array[Vector2i]:
	var cells: Array[Vector2i] = spared.duplicate()
	cells.erase(tower)
	cells.append(tower)
	return cells
