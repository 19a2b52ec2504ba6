-- The driver takes the request for the whole set, and removes the annotation.
obj.metadata.annotations = obj.metadata.annotations or {}
obj.metadata.annotations["kubectl-lws/request"] = request
return obj
