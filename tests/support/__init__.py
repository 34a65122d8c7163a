"""What the tests share: loopback servers and real daemons."""
