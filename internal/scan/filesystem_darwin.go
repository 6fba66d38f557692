package scan

import "golang.org/x/sys/unix"

// TimesDirectories reports whether the file system at path surely changes a directory's times with its entries. FAT and network ones may not.
func TimesDirectories(path string) bool {
	var info unix.Statfs_t
	return unix.Statfs(path, &info) == nil && unix.ByteSliceToString(info.Fstypename[:]) == "apfs"
}
