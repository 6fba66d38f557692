package store

// Settings returns the stored settings by key.
func (tx *Tx) Settings() (map[string]string, error) {
	var settings map[string]string
	err := tx.tx.QueryRowContext(tx.ctx, `SELECT json_group_object(key, value) FROM settings`).Scan(asJSON(&settings))
	return settings, err
}

// SetSetting stores one setting. An empty value removes it.
func (tx *Tx) SetSetting(key, value string) error {
	if value == "" {
		return tx.exec(`DELETE FROM settings WHERE key = ?`, key)
	}
	return tx.exec(`INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2`, key, value)
}
