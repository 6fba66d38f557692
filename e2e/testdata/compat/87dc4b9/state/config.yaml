# Settings of this project on this machine. See them all with: belay config show
salvage:
  checkpoint_every: 5m
workspace:
  setup: echo ready
