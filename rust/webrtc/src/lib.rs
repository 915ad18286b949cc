//! ICE, DTLS, STUN and TURN for UDP paths, as a state machine.
