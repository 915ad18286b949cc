class_name Roster
extends RefCounted
## Questions about the other pilots. Each is a `NetPilots.sample`.


## Live pilots, then bots; within each, the nearest to `point` first.
static func around(point: Vector3) -> Array[Dictionary]:
	var pilots: Array[Dictionary] = []
	for id: String in NetPilots.get_pilot_ids():
		pilots.append(NetPilots.sample(id))
	pilots.sort_custom(
		func(a: Dictionary, b: Dictionary) -> bool:
			if a.is_bot != b.is_bot:
				return b.is_bot
			return point.distance_to(a.pos) < point.distance_to(b.pos)
	)
	return pilots


static func can_be_joined(pilot: Dictionary) -> bool:
	return not pilot.is_empty() and not pilot.away and Glider.is_airborne(pilot.phase)


## The nearest friend in the air, else the nearest such bot, else "".
static func nearest_airborne(point: Vector3) -> String:
	var airborne := around(point).filter(can_be_joined)
	return airborne[0].id if airborne else ""


## A bot's name is translated; a person's never is. `pilot` may also be a race's entrant.
static func name_of(pilot: Dictionary) -> String:
	return String(TranslationServer.translate(pilot.name)) if pilot.is_bot else pilot.name
