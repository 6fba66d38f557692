# Settings of this project on this machine. See them all with: belay config show
