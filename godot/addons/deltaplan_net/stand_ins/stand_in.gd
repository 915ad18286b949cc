extends Node
## The base of the classes that NetLibrary declares when the library is missing. Each has the
## members of its native class, and behaves as that does on a machine with no network.

## The text of every error.
static var problem: String = ""
