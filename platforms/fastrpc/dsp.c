// A static Hexagon Linux program that loads one DSP library and serves its calls. See protocol.h.
//
// It holds the whole of musl, whose functions stand in, with those of services.c, for what a real DSP's loader exports.
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol.h"

// Wide enough that a large frame does not step over it.
enum { STACK_GUARD_BYTES = 1 << 20 };

// A library in memory, with the values of its dynamic tags.
typedef struct {
    char *base;
    Elf32_Word tags[DT_NUM];
} library;

static char **arguments;
// The imports that nothing here stands in for.
static char lacking[1024];

static void answer(int32_t code) {
    if (write(atoi(arguments[ARG_SOCKET]), &code, sizeof code) != sizeof code)
        exit(1);
}

static _Noreturn void refuse(const char *problem, const char *name) {
    fprintf(stderr, "emulated DSP: cannot load %s: %s%s\n", arguments[ARG_LIBRARY], problem, name);
    answer(AEE_EUNABLETOLOAD);
    exit(1);
}

static void call_what_is_lacking(void) {
    fprintf(stderr, "emulated DSP: %s called a function that is not emulated, one of:%s\n", arguments[ARG_LIBRARY],
            lacking);
    exit(1);
}

static const char *map_file(const char *path, size_t *bytes) {
    struct stat status;
    int file = open(path, O_RDONLY);
    const char *start = MAP_FAILED;
    if (file >= 0 && fstat(file, &status) == 0)
        start = mmap(NULL, *bytes = (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (start == MAP_FAILED)
        refuse("cannot read ", path);
    close(file);
    return start;
}

// What this program itself defines under `name`, by its own table of symbols.
static char *own_symbol(const char *name) {
    static const char *own;
    size_t bytes;
    if (!own)
        own = map_file(arguments[0], &bytes);
    const Elf32_Ehdr *header = (const void *)own;
    const Elf32_Shdr *sections = (const void *)(own + header->e_shoff), *table = sections;
    while (table->sh_type != SHT_SYMTAB)
        table++;
    const Elf32_Sym *symbols = (const void *)(own + table->sh_offset);
    const char *names = own + sections[table->sh_link].sh_offset;
    // The linker makes hidden symbols local, and those come first. So the search is from the end.
    for (size_t i = table->sh_size / sizeof *symbols; i-- > 0;) {
        bool is_offered = ELF32_ST_BIND(symbols[i].st_info) != STB_LOCAL || symbols[i].st_other == STV_HIDDEN;
        if (is_offered && symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return (char *)symbols[i].st_value;
    }
    return NULL;
}

static char *import(const char *name, bool is_weak) {
    char replacement[256];
    snprintf(replacement, sizeof replacement, "dsp_%s", name);
    char *address = own_symbol(replacement);
    // A real loader's allocators have this prefix.
    if (!address)
        address = own_symbol(strncmp(name, "__wrap_", 7) == 0 ? name + 7 : name);
    if (address || is_weak)
        return address;
    if (strlen(lacking) + strlen(name) + 2 <= sizeof lacking)
        strcat(strcat(lacking, " "), name);
    return (char *)call_what_is_lacking;
}

static library map_library(void) {
    size_t bytes, extent = 0;
    const char *file = map_file(arguments[ARG_LIBRARY], &bytes);
    const Elf32_Ehdr *header = (const void *)file;
    if (bytes < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0 || header->e_machine != EM_QDSP6 ||
        header->e_type != ET_DYN || header->e_phoff + header->e_phnum * sizeof(Elf32_Phdr) > bytes)
        refuse("it is not a Hexagon library", "");
    const Elf32_Phdr *first = (const void *)(file + header->e_phoff), *end = first + header->e_phnum;
    for (const Elf32_Phdr *segment = first; segment < end; segment++) {
        if (segment->p_offset + segment->p_filesz > bytes)
            refuse("it is cut short", "");
        if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > extent)
            extent = segment->p_vaddr + segment->p_memsz;
    }
    library loaded = {.base = mmap(NULL, extent, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0)};
    if (loaded.base == MAP_FAILED)
        refuse("there is no memory for it", "");
    for (const Elf32_Phdr *segment = first; segment < end; segment++) {
        if (segment->p_type == PT_LOAD)
            memcpy(loaded.base + segment->p_vaddr, file + segment->p_offset, segment->p_filesz);
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const Elf32_Dyn *tag = (const void *)(file + segment->p_offset); tag->d_tag != DT_NULL; tag++)
            if (tag->d_tag > 0 && tag->d_tag < DT_NUM)
                loaded.tags[tag->d_tag] = tag->d_un.d_val;
    }
    if (!loaded.tags[DT_HASH])
        refuse("it has no DT_HASH", "");
    return loaded;
}

static const Elf32_Sym *symbol_at(const library *loaded, Elf32_Word index) {
    return (const Elf32_Sym *)(loaded->base + loaded->tags[DT_SYMTAB]) + index;
}

static const char *name_of(const library *loaded, const Elf32_Sym *symbol) {
    return loaded->base + loaded->tags[DT_STRTAB] + symbol->st_name;
}

static void relocate(const library *loaded, int table_tag, int size_tag) {
    const Elf32_Rela *table = (const void *)(loaded->base + loaded->tags[table_tag]);
    for (size_t i = 0; i < loaded->tags[size_tag] / sizeof *table; i++) {
        const Elf32_Sym *symbol = symbol_at(loaded, ELF32_R_SYM(table[i].r_info));
        unsigned type = ELF32_R_TYPE(table[i].r_info);
        char *value = loaded->base + symbol->st_value;
        if (type != R_HEX_RELATIVE && type != R_HEX_32 && type != R_HEX_GLOB_DAT && type != R_HEX_JMP_SLOT)
            refuse("a relocation is not emulated, as those of thread-local variables are not: ",
                   name_of(loaded, symbol));
        if (type != R_HEX_RELATIVE && symbol->st_shndx == SHN_UNDEF)
            value = import(name_of(loaded, symbol), ELF32_ST_BIND(symbol->st_info) == STB_WEAK);
        value += table[i].r_addend;
        memcpy(loaded->base + table[i].r_offset, &value, sizeof value);
    }
}

// Returns the skeleton's function.
static void *load(void) {
    library loaded = map_library();
    relocate(&loaded, DT_RELA, DT_RELASZ);
    relocate(&loaded, DT_JMPREL, DT_PLTRELSZ);
    if (loaded.tags[DT_INIT])
        ((void (*)(void))(loaded.base + loaded.tags[DT_INIT]))();
    void (**constructors)(void) = (void *)(loaded.base + loaded.tags[DT_INIT_ARRAY]);
    for (size_t i = 0; i < loaded.tags[DT_INIT_ARRAYSZ] / sizeof *constructors; i++)
        constructors[i]();

    Elf32_Word count = ((const Elf32_Word *)(loaded.base + loaded.tags[DT_HASH]))[1];
    for (Elf32_Word i = 1; i < count; i++) {
        const Elf32_Sym *symbol = symbol_at(&loaded, i);
        if (symbol->st_shndx != SHN_UNDEF && strcmp(name_of(&loaded, symbol), arguments[ARG_ENTRY]) == 0)
            return loaded.base + symbol->st_value;
    }
    refuse("it does not define ", arguments[ARG_ENTRY]);
}

static void *serve(void *entry) {
    // Methods 0 and 1, with the counts of their buffers and handles.
    enum { OPEN = 0x00020001, CLOSE = 0x01000010 };
    static call_message call;
    static remote_arg passed[MOST_BUFFERS];
    int (*with_handle)(uint64_t, uint32_t, remote_arg *) = entry;
    int (*without_handle)(uint32_t, remote_arg *) = entry;
    char *memory = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(arguments[ARG_MEMORY]), 0);
    if (memory == MAP_FAILED)
        refuse("cannot map the shared memory", "");

    uint32_t uri_bytes = strlen(arguments[ARG_URI]) + 1;
    bool has_handle = uri_bytes > 1;
    passed[0] = (remote_arg){.buffer = {&uri_bytes, sizeof uri_bytes}};
    passed[1] = (remote_arg){.buffer = {arguments[ARG_URI], uri_bytes}};
    int code = has_handle ? with_handle(0, OPEN, passed) : 0;
    uint64_t handle = passed[2].handle;
    answer(code);
    if (code != 0)
        return NULL;

    while (read(atoi(arguments[ARG_SOCKET]), &call, sizeof call) > 0) {
        for (unsigned i = 0; i < buffer_count(call.scalars); i++) {
            uint32_t bytes = call.buffers[i].bytes;
            passed[i] = (remote_arg){.buffer = {bytes ? memory + call.buffers[i].offset : NULL, bytes}};
        }
        code = has_handle ? with_handle(handle, call.scalars, passed) : without_handle(call.scalars, passed);
        fflush(stdout);
        answer(code);
    }
    passed[0].handle = handle;
    answer(has_handle ? with_handle(0, CLOSE, passed) : 0);
    return NULL;
}

int main(int count, char **given) {
    if (count != ARG_COUNT)
        return 2;
    arguments = given;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)atoi(arguments[ARG_STACK_BYTES]));
    pthread_attr_setguardsize(&attributes, STACK_GUARD_BYTES);
    if (pthread_create(&thread, &attributes, serve, load()) != 0)
        refuse("cannot start its thread", "");
    return pthread_join(thread, NULL);
}
