#!/bin/bash
# The recipe behind `packages: debian` needs no tool but apt.
true
