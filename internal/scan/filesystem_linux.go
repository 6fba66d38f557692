package scan

import "golang.org/x/sys/unix"

// zfsMagic is not among the kernel's own constants.
const zfsMagic = 0x2fc12fc1

// TimesDirectories reports whether the file system at path surely changes a directory's times with its entries. FAT and network ones may not.
func TimesDirectories(path string) bool {
	var info unix.Statfs_t
	if unix.Statfs(path, &info) != nil {
		return false
	}
	switch info.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}
