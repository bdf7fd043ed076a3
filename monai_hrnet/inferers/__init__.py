"""Runs the 2D network over pictures, and over volumes slice by slice."""
