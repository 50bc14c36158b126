"""Studies and strategies as folders, and the migrations that keep every earlier format readable."""
