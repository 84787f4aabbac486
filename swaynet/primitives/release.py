"""The version of this release. The build reads it from here."""

VERSION = "0.2.0"
