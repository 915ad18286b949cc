class_name Art
extends RefCounted
## Every picture of the game. Each is SVG in a square from -50 to 50, and is rasterised once.

const PLAYER_COLORS: Array[Color] = [
	Color("5cc8ff"), Color("ff9d4d"), Color("8ee86b"), Color("ff7fc4")
]
## A gem's colour, its number of corners, and its width as a share of its height.
const CUTS := {
	"Ruby": [Color("f5294d"), 6, 1.0],
	"Sapphire": [Color("3a78ff"), 8, 0.82],
	"Emerald": [Color("1fd67a"), 6, 0.7],
	"Topaz": [Color("ffb81f"), 3, 1.15],
	"Diamond": [Color("d9f4ff"), 4, 0.95],
	"Amethyst": [Color("b65cff"), 5, 1.0],
	"Moonstone": [Color("a9d4ff"), 12, 1.0],
	"Malachite": [Color("12c7b0"), 10, 1.0],
	"Star Ruby": [Color("ff5533"), 12, 1.0],
	"Jade": [Color("a4e83c"), 8, 1.0],
	"Pink Diamond": [Color("ff8fd2"), 8, 1.0],
}
const INK := 'stroke="#0b0e1a" stroke-width="5" stroke-linejoin="round"'
## Enemies face right.
const FIGURES := {
	"Crawlers":
	"""<path d="M-28-36L-8 0L-28 36M0-42V42M26-36L8 0L26 36" fill="none" stroke="#e9b48a"
	stroke-width="7"/><ellipse rx="36" ry="26" cx="-6" fill="#d9683c" INK/><path d="M-40 0H22" INK/>
	<circle cx="30" r="16" fill="#ffd9a0" INK/><ellipse cx="-10" cy="-13" rx="16" ry="5"
	fill="#ffb184"/>""",
	"Sprinters":
	"""<path d="M46 0L-38-34L-20 0L-38 34Z" fill="#ffe14d" INK/>
	<path d="M34 0L-26 23L-14 0Z" fill="#e09a1a"/><circle cx="10" r="6" fill="#0b0e1a"/>""",
	"Ironbacks":
	"""<circle cx="34" r="13" fill="#ff8a6b" INK/><path d="M34 0L16-36H-26L-46 0L-26 36H16Z"
	fill="#8fa3bd" INK/><path d="M14 0L4-18H-15L-25 0L-15 18H4Z" fill="#dbe7f7" INK/>""",
	"Wisps":
	"""<path d="M14 0Q10-46-38-46Q-18-24-26 0Q-18 24-38 46Q10 46 14 0Z" fill="#9ef3ff" opacity=".8"/>
	<circle cx="14" r="19" fill="#ffffff" stroke="#35b6e8" stroke-width="6"/>""",
	"Colossus":
	"""<path d="M10-28L48-34L28-8ZM10 28L48 34L28 8Z" fill="#ffe9c7" INK/><path d="M34 0L22-30L-8-44
	L-36-28L-46 0L-36 28L-8 44L22 30Z" fill="#8d2bb8" INK/><circle cx="-8" r="19" fill="#ff5ad1" INK/>
	<circle cx="-8" r="8" fill="#fff"/>""",
	"stone":
	"""<rect x="-47" y="-41" width="96" height="91" rx="18" fill="#070a12" opacity=".7"/>
	<rect x="-47" y="-47" width="94" height="90" rx="16" fill="#3d4660"/>
	<rect x="-47" y="-47" width="94" height="72" rx="16" fill="#69748f"/>
	<path d="M-34-34H18L-34 2Z" fill="#7f8ba8"/><path d="M12 24L20 4L38-4" fill="none"
	stroke="#4d5772" stroke-width="5"/>""",
	"plinth":
	"""<rect x="-45" y="-45" width="90" height="90" rx="22" fill="#12141f" stroke="#fff"
	stroke-width="9"/>""",
	"castle":
	"""<path d="M0-22V-48L24-40L0-32" fill="#ffcf5c" stroke="#ffcf5c" stroke-width="3"/>
	<path d="M-22 44V-24H-12V-16H-5V-24H5V-16H12V-24H22V44Z" fill="#e8e4d8" INK/>
	<path d="M-44 44V-6H-36V2H-29V-6H-20V44ZM44 44V-6H36V2H29V-6H20V44Z" fill="#b9b6b0" INK/>
	<path d="M-10 44V24Q0 8 10 24V44Z" fill="#5a3418"/><rect x="-3" y="-6" width="6" height="11"
	fill="#f0a020"/>""",
	"portal":
	"""<circle r="44" fill="#1c0a33" stroke="#b45cff" stroke-width="6"/><path d="M0 0Q-12-14 2-22
	Q24-26 32 0M0 0Q12 14-2 22Q-24 26-32 0M0 0Q14-12 22 2Q26 24 0 32M0 0Q-14 12-22-2Q-26-24 0-32"
	fill="none" stroke="#e3b8ff" stroke-width="5" stroke-linecap="round"/>""",
	"heart": """<path d="M0 42C-70-6-32-62 0-22C32-62 70-6 0 42Z" fill="#ff5470"/>""",
	"coin":
	"""<circle r="40" fill="#e09a1a"/><circle r="29" fill="#ffd45c"/>
	<path d="M0-17L13 0L0 17L-13 0Z" fill="#e09a1a"/>""",
	"veiled":
	"""<path d="M0-40L36-10L0 42L-36-10Z" fill="#39415c" stroke="#8791b3" stroke-width="5"
	stroke-linejoin="round"/><path d="M-36-10H36M-13-10L0 42L13-10L0-40Z" fill="none" stroke="#8791b3"
	stroke-width="3"/>""",
	"spark": """<path d="M0-48Q5-5 48 0Q5 5 0 48Q-5 5-48 0Q-5-5 0-48Z" fill="#fff"/>""",
	"glow":
	"""<radialGradient id="g"><stop stop-color="#fff"/><stop offset=".35" stop-color="#fff"
	stop-opacity=".38"/><stop offset=".7" stop-color="#fff" stop-opacity=".08"/><stop offset="1"
	stop-color="#fff" stop-opacity="0"/></radialGradient><circle r="50" fill="url(#g)"/>""",
}
const PIXELS := 128
## A picture's square on the sheet. The rim around it keeps its neighbours out of its mipmaps.
const TILE := 160
const TILES_A_ROW := 5

## One picture for each of CUTS and FIGURES.
static var _textures: Dictionary[String, AtlasTexture] = {}


## `title` is a kind of gem, or one of FIGURES.
static func texture(title: String) -> Texture2D:
	if _textures.is_empty():
		_rasterise()
	return _textures[title]


static func stamp(
	canvas: CanvasItem, title: String, at: Vector2, width: float, tint := Color.WHITE
) -> void:
	var size := Vector2.ONE * width
	canvas.draw_texture_rect(texture(title), Rect2(at - size / 2.0, size), false, tint)


## A gem grows with its grade, and has a pip for each grade above the first. {} is one not yet seen.
static func stamp_gem(canvas: CanvasItem, gem: Dictionary, at: Vector2, width: float) -> void:
	if gem.is_empty():
		stamp(canvas, "veiled", at, width * 0.85)
		return
	var rank: int = 6 if gem.kind in Catalog.RECIPES else gem.grade
	stamp(canvas, "glow", at, width * (1.7 + 0.2 * rank), Color(color_of(gem.kind), 0.6))
	stamp(canvas, gem.kind, at, width * (0.8 + 0.075 * rank))
	for pip: int in gem.grade:
		var spot := at + Vector2((pip - (gem.grade - 1) / 2.0) * 0.22, 0.42) * width
		stamp(canvas, "glow", spot, width * 0.6, Color.BLACK)
		stamp(canvas, "spark", spot, width * 0.34)


static func color_of(kind: String) -> Color:
	return CUTS[kind][0]


## All pictures share one sheet, so that a whole board takes few draw calls.
static func _rasterise() -> void:
	var titles := CUTS.keys() + FIGURES.keys()
	var rows := ceili(float(titles.size()) / TILES_A_ROW)
	var sheet := Image.create_empty(TILES_A_ROW * TILE, rows * TILE, false, Image.FORMAT_RGBA8)
	var frame := '<svg width="%d" height="%d" viewBox="-50 -50 100 100">%s</svg>'
	for number in titles.size():
		var title: String = titles[number]
		var body: String = _gem(title) if title in CUTS else FIGURES[title].replace("INK", INK)
		var image := Image.new()
		image.load_svg_from_string(frame % [PIXELS, PIXELS, body.replace("\n", " ")])
		image.fix_alpha_edges()
		var tile := Vector2i(number % TILES_A_ROW, number / TILES_A_ROW) * TILE
		var region := Rect2i(tile, Vector2i.ONE * TILE).grow((PIXELS - TILE) / 2)
		sheet.blit_rect(image, Rect2i(Vector2i.ZERO, region.size), region.position)
		_textures[title] = AtlasTexture.new()
		_textures[title].region = region
	sheet.generate_mipmaps()
	var atlas := ImageTexture.create_from_image(sheet)
	for title in _textures:
		_textures[title].atlas = atlas


## A ring of facets around a flat table, lit from the upper left. A recipe's gem has a gold setting.
static func _gem(kind: String) -> String:
	var color := color_of(kind)
	var corners: int = CUTS[kind][1]
	var is_set := kind in Catalog.RECIPES
	var rim := PackedVector2Array()
	var table := PackedVector2Array()
	var star := PackedVector2Array()
	for corner in corners:
		var ray := Vector2.UP.rotated(TAU * corner / corners) * Vector2(CUTS[kind][2], 1.0)
		var middle := Vector2(0.0, 8.0 if corners == 3 else 0.0)
		rim.append(middle + ray * (35.0 if is_set else 46.0))
		table.append(middle + ray * (18.0 if is_set else 23.0))
		star.append_array([ray * 50.0, ray.rotated(PI / corners) * 36.0])
	var svg := _polygon(star, Color("ffd45c"), "") if is_set else ""
	svg += _polygon(rim, color, INK)
	for corner in corners:
		var next := (corner + 1) % corners
		var light := (rim[corner] + rim[next]).normalized().dot(Vector2(-0.6, -0.8))
		var shade := color.lightened(0.45 * light) if light > 0.0 else color.darkened(-0.5 * light)
		svg += _polygon([rim[corner], rim[next], table[next], table[corner]], shade, "")
	svg += _polygon(table, color.lightened(0.18), 'stroke="#fff" stroke-opacity=".5"')
	return svg + '<path d="M-10-24Q-9-11 4-10Q-9-9-10 4Q-11-9-24-10Q-11-11-10-24Z" fill="#fff"/>'


static func _polygon(points: PackedVector2Array, fill: Color, more: String) -> String:
	var numbers := PackedStringArray()
	for point in points:
		numbers.append("%.1f,%.1f" % [point.x, point.y])
	return '<polygon points="%s" fill="#%s" %s/>' % [" ".join(numbers), fill.to_html(false), more]
