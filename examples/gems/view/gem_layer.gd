class_name GemLayer
extends Layer
## The towers, and the gems that have been placed in this round. A rim has its owner's colour.

var _towers := {}
## By slot.
var _fives := {}


func show_board(view: Dictionary, index: int) -> void:
	var fives := {}
	for slot: int in view.seats.size():
		if view.seats[slot].board == index:
			fives[slot] = view.seats[slot].five
	# What has not changed between two views is the very same Dictionary.
	if not is_same(view.boards[index].towers, _towers) or fives != _fives:
		_towers = view.boards[index].towers
		_fives = fives
		queue_redraw()


func _draw() -> void:
	for cell: Vector2i in _towers:
		var owner_slot: int = _towers[cell].owner
		Art.stamp(self, "plinth", spot(cell), CELL, Art.PLAYER_COLORS[owner_slot].darkened(0.25))
	for cell: Vector2i in _towers:
		Art.stamp_gem(self, _towers[cell], spot(cell), CELL)
	for slot: int in _fives:
		for cell: Vector2i in _fives[slot]:
			draw_circle(
				spot(cell), CELL * 0.56, Color(0.0, 0.0, 0.0, 0.55), true, -1.0, is_smooth()
			)
			draw_circle(spot(cell), CELL * 0.56, Art.PLAYER_COLORS[slot], false, 1.2, is_smooth())
			Art.stamp_gem(self, _fives[slot][cell], spot(cell), CELL)
