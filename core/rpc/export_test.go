package rpc

const MaxOpenRequests, MaxUnsentBytes = maxOpenRequests, maxUnsentBytes

var DialError = dialError
