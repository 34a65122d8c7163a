"""What each host may be asked: its permits, its rests and its health."""
