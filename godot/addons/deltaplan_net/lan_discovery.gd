extends LanDiscoveryNode
## The autoload LanDiscovery. See [LanDiscoveryNode].
