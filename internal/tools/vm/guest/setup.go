//go:build vm

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// rdmaAddress is from a range that is set aside for examples, as are those of NFS.
const rdmaAddress = "203.0.113.1"

func setUpSystem() error {
	return errors.Join(
		mount("proc", "/proc"), mount("sysfs", "/sys"), mount("devtmpfs", "/dev"), mount("tmpfs", "/tmp"), mount("tmpfs", "/run"),
		write("/etc/passwd", "root:x:0:0::/tmp:\n_rpc:x:100:100::/run/rpcbind:\n"),
		write("/etc/hosts", "127.0.0.1 localhost\n"),
		os.MkdirAll("/var", 0o755), os.Symlink("/run", "/var/run"),
		os.Setenv("PATH", "/bin:/sbin:/usr/bin:/usr/sbin"), os.Setenv("HOME", "/tmp"), os.Setenv("TIDEMARK_TEST_DATA", "/data"),
		run("modprobe --all virtio_pci virtio_rng", "ip link set lo up"))
}

// setUpRDMA makes a soft-RoCE device, through which the guest's processes reach each other.
func setUpRDMA() error {
	err := run(
		"modprobe --all crc32_generic rdma_rxe rdma_ucm",
		"ip link add fabric mtu 4200 type dummy", // room for RoCE's largest packet
		"ip address add "+rdmaAddress+"/24 dev fabric",
		"ip link set fabric up",
		"rdma link add rxe0 type rxe netdev fabric")
	// Without udev, only root could use the device, and root has no limit on locked memory to test.
	return errors.Join(err, os.Chmod("/dev/infiniband/uverbs0", 0o666), os.Setenv("TIDEMARK_TEST_RDMA", rdmaAddress))
}

// setUpNFS exports the disk as /export. It also makes the network namespaces
// "a" and "b", to whose mounts the server is 192.0.2.1 and 192.0.2.5.
func setUpNFS() error {
	for i, client := range []string{"a", "b"} {
		err := run(
			"ip netns add "+client,
			fmt.Sprintf("ip link add to-%s up type veth peer name to-server netns %[1]s", client),
			fmt.Sprintf("ip address add 192.0.2.%d/30 dev to-%s", 4*i+1, client),
			fmt.Sprintf("ip -netns %s address add 192.0.2.%d/30 dev to-server", client, 4*i+2),
			fmt.Sprintf("ip -netns %s link set to-server up", client))
		if err != nil {
			return err
		}
	}
	return errors.Join(
		run("modprobe --all virtio_blk ext4 nfsd nfsv3 nfsv4"),
		os.Mkdir("/export", 0o755), unix.Mount("/dev/vda", "/export", "ext4", 0, ""), mount("nfsd", "/proc/fs/nfsd"),
		os.MkdirAll("/run/rpcbind", 0o755), os.MkdirAll("/var/lib/nfs/v4recovery", 0o755), write("/var/lib/nfs/etab", ""),
		run("rpcbind", "exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check 192.0.2.0/29:/export", "rpc.mountd", "rpc.nfsd 4"),
		// Otherwise the server waits 90 s for the clients of an earlier life.
		write("/proc/fs/nfsd/v4_end_grace", "Y"))
}

func mount(kind, dir string) error {
	if err := errors.Join(os.MkdirAll(dir, 0o755), unix.Mount(kind, dir, kind, 0, "")); err != nil {
		return fmt.Errorf("cannot mount %s: %w", dir, err)
	}
	return nil
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// run runs commands whose words are separated by spaces, up to the first that fails.
func run(commands ...string) error {
	for _, command := range commands {
		words := strings.Fields(command)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", command, err)
		}
	}
	return nil
}
