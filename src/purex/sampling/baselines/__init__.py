"""The sampling rules that FWS is compared with, one a file, and what they share."""
