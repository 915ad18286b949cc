class_name Air
extends RefCounted
## Wind, thermals and their clouds: a pure function of the zone's parameters and its time.
##
## Nothing here is sent or remembered, so a late joiner sees the sky that everyone sees.

## Each square of this side holds one thermal, which lives, fades and is reborn elsewhere in it.
const CELL := 800.0
const CELLS := 11
const LIFE_S := 720.0
const THERMAL_RADIUS := 115.0
const DRIFT := 160.0
const SCATTER := 260.0


class Thermal:
	## The middle of its cloud's base.
	var top: Vector3
	## The updraught in its core, m/s.
	var lift: float
	## From 0 at birth to 1 in its prime, and back.
	var growth: float


var cloud_base: float
var terrain: Terrain

var _seed: int
var _wind_speed: float
var _downwind: Vector3


func _init(land: Terrain, zone: Dictionary) -> void:
	var forecast: Dictionary = zone.forecast
	terrain = land
	cloud_base = 700.0 + 20.0 * clampf(forecast.temperatureC, 10.0, 35.0)
	_seed = zone.seed
	_wind_speed = clampf(forecast.windSpeedKmh, 0.0, 25.0) / 3.6
	_downwind = Vector3.BACK.rotated(Vector3.UP, -deg_to_rad(forecast.windFromDeg))


## The parameters of a new zone: a good day, with the wind blowing up the launch slope.
static func new_zone(bots: int) -> Dictionary:
	var forecast := {
		"temperatureC": randi_range(20, 28),
		"windSpeedKmh": randi_range(10, 14),
		"windFromDeg": posmod(randi_range(-15, 15), 360),
	}
	return {"locationId": "sky", "seed": randi(), "botsCount": bots, "forecast": forecast}


static func cell_of(point: Vector3) -> Vector2i:
	return Vector2i((Vector2(point.x, point.z) / CELL + Vector2.ONE * CELLS / 2.0).floor())


func wind(time: float) -> Vector3:
	var gust := 1.0 + 0.12 * sin(time * 0.21) + 0.08 * sin(time * 0.57)
	return _downwind.rotated(Vector3.UP, 0.12 * sin(time * 0.05)) * _wind_speed * gust


func thermal(cell: Vector2i, time: float) -> Thermal:
	var lives := time / LIFE_S + _dice(cell, -1).x
	var age := lives - floorf(lives)
	var dice := _dice(cell, floori(lives))
	var middle := (Vector2(cell) - Vector2.ONE * (CELLS - 1) / 2.0) * CELL
	var source := middle + Vector2(dice.x - 0.5, dice.y - 0.5) * SCATTER
	var result := Thermal.new()
	result.top = Vector3(source.x, cloud_base, source.y) + _downwind * DRIFT * (age - 0.5)
	result.growth = smoothstep(0.0, 0.15, age) * smoothstep(1.0, 0.8, age)
	result.lift = lerpf(3.2, 5.5, dice.z) * result.growth
	return result


## How the air moves at `point`: the wind, the ridge's upwash and the nearest thermal.
func flow(point: Vector3, time: float) -> Vector3:
	var breeze := wind(time)
	var above_ground := point.y - terrain.height_at(point)
	var upwash := breeze.dot(terrain.slope_at(point)) * exp(-above_ground / 170.0)
	var nearest := thermal(cell_of(point), time)
	var off_core := Vector2(point.x - nearest.top.x, point.z - nearest.top.z).length()
	var lift := nearest.lift * exp(-pow(off_core / THERMAL_RADIUS, 2.0))
	lift *= smoothstep(0.0, 60.0, above_ground) * smoothstep(0.0, 140.0, cloud_base - point.y)
	return breeze + Vector3.UP * (lift + maxf(upwash * 1.2, -0.5))


## Three numbers from 0 to 1, the same on every machine.
func _dice(cell: Vector2i, life: int) -> Vector3:
	var bits := hash(Vector4i(_seed, cell.x, cell.y, life))
	return Vector3(bits & 1023, (bits >> 10) & 1023, (bits >> 20) & 1023) / 1023.0
