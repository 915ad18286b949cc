extends NetPilotsNode
## The autoload NetPilots. See [NetPilotsNode].
