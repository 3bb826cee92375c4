"""The application: receive, spool, analyse, write, deliver, expire."""
