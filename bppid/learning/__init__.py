"""The BP-PID controller: pretraining, its twin of the plant, and online rehearsal."""
