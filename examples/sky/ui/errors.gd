class_name Errors
extends RefCounted
## What to tell the player for each code of `NetZone.zone_error`. The signal's own text is for logs.

const SENTENCES := {
	"BAD_CODE": "A zone code is four digits or more. Ask your friend for it and type it again.",
	"ZONE_NOT_FOUND":
	"No open zone has this code. Check it, and use the same server address as your friend.",
	"BAD_INVITATION": "That invitation is cut off or damaged. Copy all of it and paste it again.",
	"NOT_INVITED": "You need a fresh invitation to this zone. Ask a friend who is in it.",
	"PASSWORD_NEEDED": "This zone has a password. Type it and press Enter.",
	"WRONG_PASSWORD": "That is not the password. Capital letters matter.",
	"UNSUPPORTED_REQUEST": "This server is too old for passwords and invited-only zones.",
	"VERSION_MISMATCH": "That zone runs another version of the game. Install the same one.",
	"ZONE_FULL": "There is no free place. Wait until someone leaves, then try again.",
	"BAD_ADDRESS": "That is not a server address. Type it like example.org or 192.168.1.5:8080.",
	"CONNECT_FAILED":
	"The server does not answer. Check the address, your network and the host's firewall.",
	"HOST_FAILED":
	"This computer could not host. Allow the game in its firewall, or let a friend host.",
	"LIMIT_REACHED": "The server is too busy. Try again in a minute.",
	"SERVER_DRAINING": "The server is about to restart. Try again in a minute.",
}
const OTHERWISE := "The server refused the request. Update the game and try again."


static func sentence(code: String) -> String:
	return TranslationServer.translate(SENTENCES.get(code, OTHERWISE))
