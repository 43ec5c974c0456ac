package main

import (
	"sync"
	"testing"
)

// etcd refuses a transaction that puts a key twice.
func TestNoTransactionRepeatsAKeyBesideOtherCallers(t *testing.T) {
	c := &etcdCluster{keys: transactionPuts}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 200 {
				keys := map[string]bool{}
				for _, put := range c.nextPuts(transactionPuts) {
					keys[string(put.KeyBytes())] = true
				}
				if len(keys) != transactionPuts {
					t.Errorf("a transaction has %d different keys, want %d", len(keys), transactionPuts)
					return
				}
			}
		})
	}
	callers.Wait()
}
