"""Which checks a piece of work changes. It is all plain functions of two trees and the gates' commands."""
