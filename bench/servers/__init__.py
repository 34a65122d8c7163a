"""What answers on loopback while a contestant runs."""
