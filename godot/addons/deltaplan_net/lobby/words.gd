extends RefCounted
## The lobby's translations, and a line for the player about each error.

@warning_ignore_start(
	"inferred_declaration", "return_value_discarded", "shadowed_global_identifier"
)

const CONTEXT: StringName = &"NetLobby"
const ERRORS: Dictionary[String, String] = {
	"BAD_CODE": "A code is four digits or more. Ask your friend for it.",
	"BAD_ADDRESS": "That is no server's address. Type it like example.org or 192.168.1.5:8080.",
	"BAD_INVITATION": "The invitation is cut off or damaged. Copy all of it again.",
	"NO_SERVER": "That needs a server. Type its address.",
	"ZONE_NOT_FOUND": "No game has this code. Check it, and use the same server as your friend.",
	"ZONE_FULL": "The game is full.",
	"ZONE_LOCKED": "The game is locked. Ask its leader to open it.",
	"KICKED": "The leader has removed you from the game.",
	"NOT_INVITED": "You need a fresh invitation. Ask a friend who is in the game.",
	"PASSWORD_NEEDED": "The game has a password. Type it and press Enter.",
	"WRONG_PASSWORD": "That is not the password. Capital letters matter.",
	"VERSION_MISMATCH": "The others have another version of the game. Install the same one.",
	"RULES_MISMATCH": "The others have another version of the game. Install the same one.",
	"UNKNOWN_RULES": "The others have another version of the game. Install the same one.",
	"CONNECT_FAILED":
	"The server doesn't answer. Check the address, the network and the host's firewall.",
	"HOST_FAILED": "This device can't host. Type a server's address, or let a friend host.",
	"LIMIT_REACHED": "The server is busy. Try again in a minute.",
	"TOO_FAST": "The server is busy. Try again in a minute.",
	"SERVER_DRAINING": "The server is about to restart. Try again in a minute.",
	"UNSUPPORTED_REQUEST": "The server doesn't offer that.",
	"NO_WORKER": "The server can't run this match now. Try again later.",
	"STORAGE_DOWN": "The server can't run this match now. Try again later.",
	"NO_OPPONENT": "No opponent was found. Try again later.",
	"NO_PLAYER": "The server takes only players who have logged in.",
	"BANNED": "The server's operator has banned you.",
	"LOBBY_EXPIRED": "Nobody was ready for too long. Press Ready to try again.",
}
const OTHER_ERROR: String = "Something has gone wrong (%s)."


static func add_translations() -> void:
	TranslationServer.add_translation(preload("ru.po"))


static func say(english: String) -> String:
	return TranslationServer.translate(english, CONTEXT)


## An error's own `text` is English for the log. Only a kick's is meant for the player.
static func of_error(code: String, text: String) -> String:
	if code not in ERRORS:
		return say(OTHER_ERROR) % code
	var has_reason := code == "KICKED" and text != ERRORS.KICKED
	return say(ERRORS[code]) + ("\n" + text.replace("\n", " ") if has_reason else "")
