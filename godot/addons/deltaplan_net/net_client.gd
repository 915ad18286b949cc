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

## The address is malformed.
const ERROR_BAD_ADDRESS: String = "BAD_ADDRESS"
## The server can't be reached, or has stayed out of reach.
const ERROR_CONNECT_FAILED: String = "CONNECT_FAILED"
## No open zone has the code.
const ERROR_ZONE_NOT_FOUND: String = "ZONE_NOT_FOUND"
## The game's version differs from the zone's or the server's.
const ERROR_VERSION_MISMATCH: String = "VERSION_MISMATCH"
## The zone has as many pilots as it takes.
const ERROR_ZONE_FULL: String = "ZONE_FULL"
## The zone's leader has locked it.
const ERROR_ZONE_LOCKED: String = "ZONE_LOCKED"
## The zone's leader has sent this pilot away.
const ERROR_KICKED: String = "KICKED"
## A message or a parameter is malformed or out of place.
const ERROR_BAD_MESSAGE: String = "BAD_MESSAGE"
## A limit, which the text names.
const ERROR_LIMIT_REACHED: String = "LIMIT_REACHED"
## The server is about to stop, and opens no new zone.
const ERROR_SERVER_DRAINING: String = "SERVER_DRAINING"
## The server is too old for the request.
const ERROR_UNSUPPORTED_REQUEST: String = "UNSUPPORTED_REQUEST"
## A bug in the addon has ended the connection. The game can connect again.
const ERROR_INTERNAL_ERROR: String = "INTERNAL_ERROR"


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
