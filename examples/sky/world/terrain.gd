class_name Terrain
extends RefCounted
## A ridge above a valley, ringed by mountains. The same in every zone.

const CELL := 40.0
const POINTS := 257
const HALF_SIZE := CELL * (POINTS - 1) / 2.0
const LAUNCH_HEIGHT := 460.0
const LAKE_HEIGHT := 0.0

## Row by row, from the north-west corner.
var heights := PackedFloat32Array()

var _hills := FastNoiseLite.new()
var _crags := FastNoiseLite.new()


func _init() -> void:
	_hills.frequency = 0.0007
	_hills.fractal_octaves = 4
	_crags.seed = 5
	_crags.frequency = 0.00036
	_crags.fractal_gain = 0.42
	_crags.fractal_type = FastNoiseLite.FRACTAL_RIDGED
	for row in POINTS:
		for column in POINTS:
			heights.append(_shape(column * CELL - HALF_SIZE, row * CELL - HALF_SIZE))


## The ground or the water under `point`, on the very triangles that are drawn.
func height_at(point: Vector3) -> float:
	var x := clampf((point.x + HALF_SIZE) / CELL, 0.0, POINTS - 1.001)
	var z := clampf((point.z + HALF_SIZE) / CELL, 0.0, POINTS - 1.001)
	var corner := int(z) * POINTS + int(x)
	var east := x - int(x)
	var south := z - int(z)
	var height := heights[corner + 1] * minf(east, 1.0 - south)
	height += heights[corner + POINTS] * minf(south, 1.0 - east)
	height += heights[corner] * maxf(1.0 - east - south, 0.0)
	height += heights[corner + POINTS + 1] * maxf(east + south - 1.0, 0.0)
	return maxf(height, LAKE_HEIGHT)


func ground_under(point: Vector3) -> Vector3:
	return Vector3(point.x, height_at(point), point.z)


## Metres of rise per metre, eastwards in x and southwards in z.
func slope_at(point: Vector3) -> Vector3:
	var east := Vector3(CELL, 0.0, 0.0)
	var south := Vector3(0.0, 0.0, CELL)
	var rise_east := height_at(point + east) - height_at(point - east)
	var rise_south := height_at(point + south) - height_at(point - south)
	return Vector3(rise_east, 0.0, rise_south) / (2.0 * CELL)


func _shape(x: float, z: float) -> float:
	var hills := _hills.get_noise_2d(x, z)
	var crags := _crags.get_noise_2d(x, z) * 0.5 + 0.5
	var lake := exp(-Vector2((x + 650.0) / 900.0, (z + 2350.0) / 520.0).length_squared())
	var valley := 42.0 + 44.0 * hills - 100.0 * lake
	var rim := smoothstep(2700.0, 5000.0, Vector2(x, z + 300.0).length())
	var across := z + x * x * 0.00011
	var from_crest := maxf(-across, across - 80.0)
	var ridge := exp(-pow(maxf(from_crest, 0.0) / 620.0, 1.25) - pow(x / 2300.0, 2.0))
	# The launch meadow is level; the land gets rougher away from it.
	var wild := smoothstep(130.0, 700.0, Vector2(x, z).length())
	var crest := LAUNCH_HEIGHT + wild * (90.0 * hills + 170.0 * (crags - 0.6))
	return lerpf(valley, crest, ridge) + rim * (150.0 + 1450.0 * crags)
