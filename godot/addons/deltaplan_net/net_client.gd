extends NetClientNode
## The autoload NetClient. It holds what a native class can't; [NetClientNode] has the rest.

## The values of [member NetClientNode.state].
enum State { IDLE, CONNECTING, HANDSHAKE, ONLINE, WAIT_RETRY }

## The port of an address that names none.
const DEFAULT_PORT: int = 8080
## The WebSocket's path.
const WS_PATH: String = "/v1/ws"
## The characters that are kept of a pilot's name.
const NAME_MAX_LEN: int = 20


## The WebSocket URL for an address as people type it, or an empty string if it is malformed.
static func make_url(typed_address: String) -> String:
	return NetClientNode._url_for(typed_address)


## Makes every client use [param factory] for addresses such as [code]steam:7656[/code].
## It gets the address and returns a peer, or null. An invalid Callable removes the scheme.
static func register_transport(scheme: String, factory: Callable) -> void:
	NetClientNode._set_transport(scheme, factory)


## The version that [code]hello[/code] carries.
static func _game_version() -> String:
	return str(ProjectSettings.get_setting("application/config/version", ""))
