"""Tails coding agents' session files and retains what is new in Hindsight.

The command line is the public interface. Every module here is internal.
"""
