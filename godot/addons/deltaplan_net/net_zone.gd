extends NetZoneNode
## The autoload NetZone. It holds the codes; [NetZoneNode] has the rest.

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
## The zone is only for invited players, or the invitation is no longer good.
const ERROR_NOT_INVITED: String = "NOT_INVITED"
## The zone has a password, and none was given.
const ERROR_PASSWORD_NEEDED: String = "PASSWORD_NEEDED"
## The zone has another password.
const ERROR_WRONG_PASSWORD: String = "WRONG_PASSWORD"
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
## What was typed is no zone's code.
const ERROR_BAD_CODE: String = "BAD_CODE"
## The invitation is cut off, mistyped or too new. The text says which.
const ERROR_BAD_INVITATION: String = "BAD_INVITATION"
## This game can't start a server.
const ERROR_HOST_FAILED: String = "HOST_FAILED"
## What was awaited has been called off.
const ERROR_CANCELLED: String = "CANCELLED"
## The call needs a zone.
const ERROR_NOT_IN_ZONE: String = "NOT_IN_ZONE"
## Only the zone's leader may make the call.
const ERROR_NOT_LEADER: String = "NOT_LEADER"
## No other pilot in the zone has the id.
const ERROR_UNKNOWN_PILOT: String = "UNKNOWN_PILOT"
## The name or the value can't be sent. The text says why.
const ERROR_BAD_VALUE: String = "BAD_VALUE"
## The pilot plays a match on a worker, and can't be kicked.
const ERROR_MATCH_RUNNING: String = "MATCH_RUNNING"
## The game sends more than it may. Try again later.
const ERROR_TOO_FAST: String = "TOO_FAST"

## No router is asked. This and the following are the values of [code]reachability[/code].
const REACH_NOT_ASKED: String = "NOT_ASKED"
## The router's first answer is still to come.
const REACH_ASKING: String = "ASKING"
## The router has opened a port.
const REACH_MAPPED: String = "MAPPED"
## The machine has a public address, and needs no mapping.
const REACH_PUBLIC_ADDRESS: String = "PUBLIC_ADDRESS"
## A port is open, but the machine's traffic leaves another way, as through a VPN.
const REACH_OTHER_ROUTE: String = "OTHER_ROUTE"
## The machine has only IPv6.
const REACH_IPV6_ONLY: String = "IPV6_ONLY"
## No router has answered.
const REACH_NO_ROUTER: String = "NO_ROUTER"
## The router has refused to open a port.
const REACH_REFUSED: String = "REFUSED"
## The router is behind another, as with carrier-grade NAT.
const REACH_DOUBLE_NAT: String = "DOUBLE_NAT"
## The game listens on no network that leads to the internet.
const REACH_NO_INTERNET: String = "NO_INTERNET"
