// Runs a command as on another machine. It only takes abilities away.
//
//     older-kernel LANDLOCK TROUBLE COMMAND...
//
// LANDLOCK is the version that the kernel reports, or 0 for none. TROUBLE is one of:
//
//     none
//     no-namespaces    new user namespaces are refused, as under Docker's seccomp profile
//     listener-taken   another program already holds the one seccomp listener
//
// The version is answered through ptrace, so that the listener stays free for byleave. The tracer
// runs in the background until the command and all that it has started are gone.

#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __x86_64__
#error "answer_with() knows only the registers of x86-64"
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, count)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static void check(long outcome, const char *step) {
    if (outcome < 0) {
        perror(step);
        exit(127);
    }
}

// Takes `action` on one system call, when one of its arguments has this flag.
static void filter(int call, int argument, unsigned flag, unsigned action, unsigned options) {
    struct sock_filter steps[] = {
        LOAD(nr),
        SKIP_UNLESS(BPF_JEQ, call, 3),
        LOAD(args[argument]),
        SKIP_UNLESS(BPF_JSET, flag, 1),
        RETURN(action),
        RETURN(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof steps[0], steps};

    check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, options, &program), "seccomp");
}

// Skips the call at which a thread has stopped, and gives it this result.
static void answer_with(pid_t thread, long result) {
    struct user_regs_struct registers;

    ptrace(PTRACE_GETREGS, thread, 0, &registers);
    registers.orig_rax = -1;
    registers.rax = result;
    ptrace(PTRACE_SETREGS, thread, 0, &registers);
}

static void trace(pid_t command, int report, long version) {
    long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    check(ptrace(PTRACE_SEIZE, command, 0, options), "ptrace");
    check(write(report, "!", 1), "write");

    // Whoever reads the command's output must not wait for this process.
    close_range(0, 2, 0);
    setsid();

    int status;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        int event = status >> 16;

        if (event == PTRACE_EVENT_SECCOMP) {
            answer_with(thread, version ? version : -EOPNOTSUPP);
        }
        if (WIFSTOPPED(status)) {
            ptrace(PTRACE_CONT, thread, 0, event ? 0 : WSTOPSIG(status));
        }
    }
}

int main(int count, char **arguments) {
    if (count < 4) {
        fputs("usage: older-kernel LANDLOCK TROUBLE COMMAND...\n", stderr);
        return 2;
    }
    const char *trouble = arguments[2];

    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    if (strcmp(trouble, "no-namespaces") == 0) {
        filter(SYS_clone, 0, CLONE_NEWUSER, SECCOMP_RET_ERRNO | EPERM, 0);
        filter(SYS_unshare, 0, CLONE_NEWUSER, SECCOMP_RET_ERRNO | EPERM, 0);
    }

    // The tracer inherits this listener and keeps it open. No call ever reaches it.
    if (strcmp(trouble, "listener-taken") == 0) {
        filter(SYS_reboot, 0, 0, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    }

    int attached[2];
    check(pipe(attached), "pipe");
    pid_t command = getpid();

    if (fork() == 0) {
        trace(command, attached[1], atol(arguments[1]));
        return 0;
    }

    char sign;
    close(attached[1]);
    check(read(attached[0], &sign, 1) - 1, "the tracer");
    close(attached[0]);

    filter(SYS_landlock_create_ruleset, 2, LANDLOCK_CREATE_RULESET_VERSION, SECCOMP_RET_TRACE, 0);
    check(execvp(arguments[3], arguments + 3), arguments[3]);
}
