// A libcdsprpc whose DSP is qemu-hexagon. See protocol.h.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.h"

#define say(format, ...) fprintf(stderr, "emulated DSP: " format "\n", ##__VA_ARGS__)

enum { PAGE_BYTES = 4096, MOST_HANDLES = 256, NAME_BYTES = 256, COMPUTE_DOMAIN = 3 };

// A part of the shared memory that is in use.
typedef struct block {
    uint32_t offset, bytes;
    struct block *next;
} block;

typedef struct {
    bool is_taken;
    int socket;
    pid_t process;
    pthread_mutex_t turn;
} dsp_process;

// It guards all of these.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int memory_file = -1;
static char *memory;
static block *blocks; // In the order of their offsets.
static dsp_process processes[MOST_HANDLES];
static bool is_unsigned;
static int stack_bytes = 16 << 10; // A real DSP's default.

static void map_memory(void) {
    memory_file = memfd_create("rpcmem", MFD_CLOEXEC);
    if (memory_file < 0 || ftruncate(memory_file, SHARED_BYTES) != 0 ||
        (memory = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file, 0)) == MAP_FAILED) {
        say("cannot make the shared memory: %s", strerror(errno));
        abort();
    }
}

void rpcmem_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_memory);
}

void rpcmem_deinit(void) {}

void *rpcmem_alloc2(int heap, uint32_t flags, size_t bytes) {
    (void)heap, (void)flags;
    rpcmem_init();
    block *made = bytes == 0 || bytes > SHARED_BYTES ? NULL : calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->bytes = (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;

    pthread_mutex_lock(&lock);
    block **place = &blocks;
    for (; *place && (*place)->offset - made->offset < made->bytes; place = &(*place)->next)
        made->offset = (*place)->offset + (*place)->bytes;
    bool fits = SHARED_BYTES - made->offset >= made->bytes;
    if (fits) {
        made->next = *place;
        *place = made;
    }
    pthread_mutex_unlock(&lock);
    if (fits)
        return memset(memory + made->offset, 0, bytes);
    free(made);
    return NULL;
}

void *rpcmem_alloc(int heap, uint32_t flags, int bytes) { return rpcmem_alloc2(heap, flags, (size_t)bytes); }

void rpcmem_free(void *start) {
    pthread_mutex_lock(&lock);
    block **place = &blocks;
    while (*place && memory + (*place)->offset != start)
        place = &(*place)->next;
    block *freed = *place;
    if (freed)
        *place = freed->next;
    pthread_mutex_unlock(&lock);
    free(freed);
}

int remote_session_control(uint32_t request, void *data, uint32_t bytes) {
    enum { THREAD_PARAMETERS = 1, UNSIGNED_MODULE = 2 };
    const int *fields = data; // The first is the domain.
    int code = 0;
    pthread_mutex_lock(&lock);
    if (request == UNSIGNED_MODULE && bytes == 2 * sizeof(int))
        is_unsigned = fields[1] != 0;
    else if (request != THREAD_PARAMETERS || bytes != 3 * sizeof(int))
        code = AEE_EUNSUPPORTED;
    else if (fields[2] >= 16 << 10 && fields[2] <= 8 << 20)
        stack_bytes = fields[2];
    else if (fields[2] != -1)
        code = AEE_EBADPARM;
    pthread_mutex_unlock(&lock);
    return code;
}

int remote_handle_control(uint32_t request, void *data, uint32_t bytes) {
    enum { LATENCY = 1, DSP_INFO = 2, WAKE_LOCK = 3 };
    enum { HAS_DOMAIN = 0, HAS_UNSIGNED_DOMAIN = 1, HVX_UNITS = 3, VERSION = 6 };
    if (request == LATENCY || request == WAKE_LOCK)
        return 0;
    if (request != DSP_INFO || bytes != 3 * sizeof(uint32_t))
        return AEE_EUNSUPPORTED;
    struct {
        uint32_t domain, attribute, value;
    } *query = data;
    query->value =
        query->attribute == HAS_DOMAIN || query->attribute == HAS_UNSIGNED_DOMAIN || query->attribute == HVX_UNITS;
    if (query->attribute == VERSION)
        query->value = 0x73; // The newest that QEMU 10 knows.
    if (query->domain != COMPUTE_DOMAIN)
        query->value = 0;
    return 0;
}

int remote_handle64_control(uint64_t handle, uint32_t request, void *data, uint32_t bytes) {
    (void)handle;
    return remote_handle_control(request, data, bytes);
}

// Stubs log through this.
void HAP_debug_v2(int level, const char *file, int line, const char *format, ...) {
    (void)level;
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "%s:%d: %s\n", file, line, text);
}

void HAP_debug_runtime(int level, const char *file, int line, const char *format, ...) {
    (void)level, (void)file, (void)line, (void)format;
}

// Looks where the real library does: only the first of the two variables that is set counts.
static bool find_library(const char *file, char path[PATH_MAX]) {
    const char *folders = getenv("DSP_LIBRARY_PATH") ? getenv("DSP_LIBRARY_PATH") : getenv("ADSP_LIBRARY_PATH");
    while (folders && *folders) {
        int length = (int)strcspn(folders, ";");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length, folders, file) < PATH_MAX && access(path, R_OK) == 0)
            return true;
        folders += length + (folders[length] == ';');
    }
    return false;
}

// A path from the folder that holds this library.
static void beside(const char *relative, char path[PATH_MAX]) {
    Dl_info own;
    dladdr(&lock, &own);
    int folder_length = (int)(strrchr(own.dli_fname, '/') - own.dli_fname);
    snprintf(path, PATH_MAX, "%.*s/%s", folder_length, own.dli_fname, relative);
}

static int start(dsp_process *dsp, const char *library, const char *entry, const char *uri, int stack) {
    char emulator[PATH_MAX], loader[PATH_MAX], numbers[3][16];
    beside("loader", loader);
    beside("../qemu-10/usr/bin/qemu-hexagon", emulator);
    char *environment[] = {NULL, NULL};
    if (access(emulator, X_OK) != 0) {
        strcpy(emulator, "qemu-hexagon");
        environment[0] = "QEMU_CPU=v67";
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    sprintf(numbers[0], "%d", ends[1]);
    sprintf(numbers[1], "%d", memory_file);
    sprintf(numbers[2], "%d", stack);
    const char *arguments[] = {emulator, loader, numbers[0], numbers[1], numbers[2], library, entry, uri, NULL};

    // Duplicating a descriptor onto itself keeps it open in this child alone.
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], ends[1]);
    posix_spawn_file_actions_adddup2(&actions, memory_file, memory_file);
    int error = posix_spawnp(&dsp->process, emulator, &actions, NULL, (char *const *)arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0)
        close(ends[0]);
    dsp->socket = ends[0];
    return error;
}

static int receive_code(const dsp_process *dsp) {
    int32_t code;
    ssize_t bytes;
    do
        bytes = recv(dsp->socket, &code, sizeof code, 0);
    while (bytes < 0 && errno == EINTR);
    return bytes == sizeof code ? code : AEE_ECONNRESET;
}

static dsp_process *process_of(uint64_t handle) {
    pthread_mutex_lock(&lock);
    bool is_open = handle >= 1 && handle <= MOST_HANDLES && processes[handle - 1].is_taken;
    pthread_mutex_unlock(&lock);
    return is_open ? &processes[handle - 1] : NULL;
}

static void release(dsp_process *dsp) {
    pthread_mutex_lock(&lock);
    dsp->is_taken = false;
    pthread_mutex_unlock(&lock);
}

int remote_handle64_close(uint64_t handle) {
    dsp_process *dsp = process_of(handle);
    if (!dsp)
        return AEE_EINVHANDLE;
    shutdown(dsp->socket, SHUT_WR);
    int code = receive_code(dsp);
    close(dsp->socket);
    waitpid(dsp->process, NULL, 0);
    release(dsp);
    return code;
}

// `uri` is empty for an interface that takes no handle.
static int open_library(const char *file, const char *entry, const char *uri, uint64_t *handle) {
    char path[PATH_MAX];
    if (!find_library(file, path)) {
        say("%s is in no folder of DSP_LIBRARY_PATH", file);
        return AEE_EUNABLETOLOAD;
    }
    rpcmem_init();
    pthread_mutex_lock(&lock);
    int slot = 0, stack = stack_bytes;
    while (slot < MOST_HANDLES && processes[slot].is_taken)
        slot++;
    if (slot < MOST_HANDLES)
        processes[slot] = (dsp_process){.is_taken = true, .turn = PTHREAD_MUTEX_INITIALIZER};
    if (!is_unsigned)
        say("the unsigned domain was not asked for, so a real DSP would load %s only if it is signed", file);
    pthread_mutex_unlock(&lock);
    if (slot == MOST_HANDLES)
        return AEE_EOUTOFHANDLES;

    int error = start(&processes[slot], path, entry, uri, stack);
    if (error != 0) {
        say("cannot start qemu-hexagon: %s", strerror(error));
        release(&processes[slot]);
        return AEE_ECONNRESET;
    }
    int code = receive_code(&processes[slot]);
    if (code == 0)
        *handle = slot + 1;
    else
        remote_handle64_close(slot + 1);
    return code;
}

static bool split_uri(const char *uri, char file[NAME_BYTES], char entry[NAME_BYTES]) {
    return sscanf(uri, "file:///%255[^?]?%255[^&]", file, entry) == 2;
}

int remote_handle64_open(const char *uri, uint64_t *handle) {
    char file[NAME_BYTES], entry[NAME_BYTES];
    return split_uri(uri, file, entry) ? open_library(file, entry, uri, handle) : AEE_EBADPARM;
}

static bool is_shared(const remote_arg *argument) {
    uintptr_t offset = (uintptr_t)argument->buffer.start - (uintptr_t)memory;
    return offset < SHARED_BYTES && argument->buffer.bytes <= SHARED_BYTES - offset;
}

// As on a device, memory from `rpcmem_alloc` is used in place, and any other is copied.
int remote_handle64_invoke(uint64_t handle, uint32_t scalars, remote_arg *arguments) {
    dsp_process *dsp = process_of(handle);
    if (!dsp)
        return AEE_EINVHANDLE;
    if (scalars & 0xff) {
        say("a call with handles or DMA handles is not emulated");
        return AEE_EUNSUPPORTED;
    }
    call_message call = {.scalars = scalars};
    char *copies[MOST_BUFFERS] = {NULL};
    unsigned inputs = input_count(scalars), count = buffer_count(scalars);
    int code = 0;
    for (unsigned i = 0; i < count && code == 0; i++) {
        char *start = arguments[i].buffer.start;
        size_t bytes = arguments[i].buffer.bytes;
        if (bytes == 0)
            continue;
        if (!is_shared(&arguments[i]))
            start = copies[i] = rpcmem_alloc2(0, 0, bytes);
        if (!start) {
            code = AEE_ENOMEMORY;
            break;
        }
        if (copies[i] && i < inputs)
            memcpy(copies[i], arguments[i].buffer.start, bytes);
        call.buffers[i].offset = (uint32_t)(start - memory);
        call.buffers[i].bytes = (uint32_t)bytes;
    }
    if (code == 0) {
        size_t bytes = offsetof(call_message, buffers) + count * sizeof *call.buffers;
        pthread_mutex_lock(&dsp->turn);
        code = send(dsp->socket, &call, bytes, MSG_NOSIGNAL) == (ssize_t)bytes ? receive_code(dsp) : AEE_ECONNRESET;
        pthread_mutex_unlock(&dsp->turn);
    }
    for (unsigned i = 0; i < count; i++) {
        if (copies[i] && i >= inputs && code == 0)
            memcpy(arguments[i].buffer.start, copies[i], arguments[i].buffer.bytes);
        if (copies[i])
            rpcmem_free(copies[i]);
    }
    return code;
}

// The older interfaces, which do not derive from `remote_handle64`, go by their names.
int remote_handle_open(const char *name, uint32_t *handle) {
    char file[NAME_BYTES], entry[NAME_BYTES];
    if (!split_uri(name, file, entry)) {
        snprintf(file, sizeof file, "lib%s_skel.so", name);
        snprintf(entry, sizeof entry, "%s_skel_invoke", name);
    }
    uint64_t wide;
    int code = open_library(file, entry, "", &wide);
    if (code == 0)
        *handle = (uint32_t)wide;
    return code;
}

int remote_handle_invoke(uint32_t handle, uint32_t scalars, remote_arg *arguments) {
    return remote_handle64_invoke(handle, scalars, arguments);
}

int remote_handle_close(uint32_t handle) { return remote_handle64_close(handle); }
