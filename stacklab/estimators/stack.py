from stacklab.engine.stack import Stack as Stack
