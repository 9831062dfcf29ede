"""Reading and writing the files that both modules use. Every failure is an `InputError` naming the file."""
