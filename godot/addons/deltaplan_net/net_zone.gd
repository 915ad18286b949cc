extends NetZoneNode
## The autoload NetZone. See [NetZoneNode].
