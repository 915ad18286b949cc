extends "res://support/channel_case.gd"
## What an event's data or a property may be.

const ODD = Basis(Vector3(1, 2, 3), Vector3(4, 5, 6), Vector3(7, 8, 9.5))

var sender
var receiver


func meet():
	sender = await creator(address)
	receiver = await joiner(sender.zone.code, address)


func nested(depth):
	return [nested(depth - 1)] if depth > 0 else 1


func refuses(value, words):
	expect_refusal(sender, "send_event", ["bad", value], "BAD_VALUE", words)


func test_every_type_comes_back_as_it_was():
	var ints: Array[int] = [1, 2]
	var by_name: Dictionary[StringName, Vector2] = {&"a": Vector2.ONE}
	var half_typed: Dictionary[int, Variant] = {3: ints}
	var shared = {"twice": true}
	var values = [null, true, 7, 7.0, 0.1, -INF, NAN, -9223372036854775807 - 1, (1 << 53) + 1]
	values += ["", 'Коля 🪂 "\\\n', char(0xfeff) + "mark", &"name", ^"../Wing:position:x"]
	values += [Vector2(1, 0.1), Vector2i(-1, 2), Vector3(1, 2, 0.1), Vector3i(1, -2, 3)]
	values += [Vector4(1, 2, 3, 4), Vector4i(1, 2, 3, 4), Rect2(1, 2, 3, 4), Rect2i(1, 2, 3, 4)]
	values += [Transform2D(0.5, Vector2.ONE), ODD, Transform3D(ODD, Vector3.UP)]
	values += [Plane(1, 2, 3, 4), Quaternion(1, 2, 3, 4), AABB(Vector3.UP, Vector3.ONE)]
	values += [Projection.create_perspective(70, 1.5, 0.1, 9), Color(2, 0.1, 0.2, 0.3)]
	for type in range(TYPE_PACKED_BYTE_ARRAY, TYPE_PACKED_STRING_ARRAY):
		values += [type_convert([], type), type_convert([1, 200, 3], type)]
	values += [PackedStringArray(["a", "", "ü"]), PackedVector2Array([Vector2.UP, Vector2.ONE])]
	values += [PackedVector3Array([Vector3.UP]), PackedColorArray([Color.RED])]
	values += [PackedVector4Array([Vector4.ONE]), [], {}, ints, by_name, half_typed]
	values += [{"z": 1, 2: [3.0], Vector2i.ONE: {null: null}, &"a": [shared, shared]}]
	await meet()
	for value in values:
		expect(sender.zone.send_event("value", value), "send_event of %s" % [value])
	expect(sender.zone.set_property("all", values), "set_property")
	await settle(sender, [receiver])
	for index in values.size():
		var same = var_to_bytes(receiver.events[index][1]) == var_to_bytes(values[index])
		expect(same, "%s came as %s" % [values[index], receiver.events[index][1]])
	expect_eq(var_to_bytes(receiver.zone.properties.all), var_to_bytes(values))


func test_what_cannot_travel_is_refused_with_its_path():
	await meet()
	var nodes: Array[Node] = []
	var ring = {"next": []}
	ring.next.append(ring)
	var freed = Object.new()
	var holds_freed = [freed]
	freed.free()
	refuses({"team": [1, self]}, 'data["team"][1]: a value of the type Object')
	refuses(holds_freed, "data[0]: a value of the type Object")
	refuses([meet], "data[0]: a value of the type Callable")
	refuses({7: ready}, "data[7]: a value of the type Signal")
	refuses({self: 1}, "data.keys()[0]: a value of the type Object")
	refuses(RID(), "data: a value of the type RID")
	refuses({"all": nodes}, 'data["all"]: a container of the type Object')
	refuses(ring, 'data["next"][0]: the Dictionary contains itself')
	ring.clear()
	expect_refusal(sender, "set_my_property", ["k", [self]], "BAD_VALUE", "value[0]: ")
	await settle(sender, [receiver])
	expect_eq([receiver.events, receiver.changes], [[], []])


func test_size_and_depth_end_at_their_limits():
	await meet()
	var largest = PackedByteArray()
	largest.resize(32 * 1024 - 4)
	expect(sender.zone.send_event("large", largest), "32 KiB")
	expect(sender.zone.send_event("deep", nested(32)), "32 levels")
	refuses(largest + PackedByteArray([0]), "data: a value may take 32768 bytes")
	refuses({"map": [largest]}, 'data["map"][0]: a value may take 32768 bytes')
	refuses(nested(33), "data" + "[0]".repeat(32) + ": a value may be nested 32 levels deep")
	await settle(sender, [receiver])
	expect_eq(receiver.events.map(func(event): return event[1]), [largest, nested(32)])
