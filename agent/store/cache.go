package store

// cacheBytes bounds each of the cache's two generations.
const cacheBytes = 192 << 10

// cache holds the synced values that were used lately; nil is a key known to be
// absent. Badger looks for a key in every fresh table, and a counter is in all of
// them, so without this each read would slow down as the store grows.
type cache struct {
	young, old map[string][]byte
	bytes      int
}

func (c *cache) get(key string) (value []byte, known bool) {
	if value, known = c.young[key]; !known {
		if value, known = c.old[key]; known {
			c.put(key, value)
		}
	}
	return value, known
}

func (c *cache) put(key string, value []byte) {
	const perEntry = 64
	if c.bytes > cacheBytes {
		clear(c.old)
		c.young, c.old, c.bytes = c.old, c.young, 0
	}
	if c.young == nil {
		c.young = map[string][]byte{}
	}
	c.young[key] = value
	c.bytes += len(key) + len(value) + perEntry
}
