def greet():
    return "Hello."
