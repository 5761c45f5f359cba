/*
 * A small MCP server for WASI, for the tests and the benchmark:
 *
 *     clang --target=wasm32-wasi -O2 -s wasi-server.c -o server.wasm
 *
 * It reads only the JSON that they send: compact, with no escapes in the strings that it looks at.
 * With the arguments TOOL MESSAGE it does that one job and exits, and with "cat" it copies stdin.
 */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef DESCRIPTION
#define DESCRIPTION "A tool for tests"
#endif

enum {
    TEXT_BYTES = 4096,
    MIB = 1024 * 1024
};

typedef struct {
    const char *name;
    void (*run)(const char *message, char *answer);
} Tool;

static void echo(const char *message, char *answer)
{
    snprintf(answer, TEXT_BYTES, "Echo: %s", message);
}

static void count(const char *message, char *answer)
{
    static int calls;
    (void)message;
    snprintf(answer, TEXT_BYTES, "%d", ++calls);
}

static void variable(const char *message, char *answer)
{
    snprintf(answer, TEXT_BYTES, "%s", getenv(message) ?: "unset");
}

static void read_file(const char *message, char *answer)
{
    FILE *file = fopen(message, "r");
    if (!file || !fgets(answer, TEXT_BYTES, file))
        snprintf(answer, TEXT_BYTES, "failed: %s", strerror(errno));
    if (file)
        fclose(file);
}

static void write_file(const char *message, char *answer)
{
    FILE *file = fopen(message, "w");
    int written = file ? fputs("from the module", file) : EOF;
    if (file && fclose(file) == EOF)
        written = EOF;
    snprintf(answer, TEXT_BYTES, "%s", written == EOF ? "failed" : "written");
}

/* Takes that many MiB, and keeps them. */
static void allocate(const char *message, char *answer)
{
    static char *volatile kept;
    size_t size = strtoul(message, NULL, 10) * MIB;
    kept = malloc(size);
    snprintf(answer, TEXT_BYTES, "%s", kept ? "allocated" : "failed");
}

static void spin(const char *message, char *answer)
{
    for (volatile char *busy = answer;;)
        *busy = *message;
}

static void leave(const char *message, char *answer)
{
    snprintf(answer, TEXT_BYTES, "leaving with %s\n", message);
    fputs(answer, stderr);
    exit((int)strtol(message, NULL, 10));
}

#ifdef WASIX
/* WASI has no way to make a connection before its preview 2. These are wasmer's additions. */
typedef struct {
    uint16_t family;
    uint16_t port;
    uint8_t address[16];
} Address;

#define WASIX_CALL(name) __attribute__((import_module("wasix_32v1"), import_name(#name))) int name
WASIX_CALL(sock_open)(int family, int type, int protocol, int *ret_fd);
WASIX_CALL(sock_connect)(int fd, const Address *address);

/* Asks that port on loopback for a page, and answers with the status. */
static void get(const char *message, char *answer)
{
    enum {
        IPV4 = 1,
        STREAM = 1,
        TCP = 6
    };
    const Address address = {IPV4, (uint16_t)strtol(message, NULL, 10), {127, 0, 0, 1}};
    int size =
        snprintf(answer, TEXT_BYTES, "GET / HTTP/1.1\r\nHost: 127.0.0.1:%s\r\n\r\n", message);
    int fd = -1;
    if (sock_open(IPV4, STREAM, TCP, &fd) != 0 || sock_connect(fd, &address) != 0 ||
        write(fd, answer, size) != size || read(fd, answer, TEXT_BYTES - 1) <= 0)
        snprintf(answer, TEXT_BYTES, "failed");
    answer[strcspn(answer, "\r")] = '\0';
}
#endif

static const Tool TOOLS[] = {
    {"echo", echo},        {"count", count},       {"variable", variable}, {"read", read_file},
    {"write", write_file}, {"allocate", allocate}, {"spin", spin},         {"exit", leave},
#ifdef WASIX
    {"get", get},
#endif
    {NULL, NULL},
};

static void run(const char *name, const char *message, char *answer)
{
    snprintf(answer, TEXT_BYTES, "no such tool");
    for (const Tool *tool = TOOLS; tool->name; tool++)
        if (strcmp(tool->name, name) == 0)
            tool->run(message, answer);
}

/* Copies what follows `key`, up to one of `ends`. */
static void find(const char *line, const char *key, const char *ends, char *value)
{
    const char *found = strstr(line, key);
    const char *start = found ? found + strlen(key) : "";
    snprintf(value, TEXT_BYTES, "%.*s", (int)strcspn(start, ends), start);
}

static void list_tools(void)
{
    printf("\"tools\":[");
    for (const Tool *tool = TOOLS; tool->name; tool++)
        printf("%s{\"name\":\"%s\",\"description\":\"%s\",\"inputSchema\":{\"type\":\"object\"}}",
               tool == TOOLS ? "" : ",", tool->name, DESCRIPTION);
    printf("]");
}

static void print_result(const char *method, const char *line)
{
    static char name[TEXT_BYTES];
    static char message[TEXT_BYTES];
    static char answer[TEXT_BYTES];
    if (strcmp(method, "initialize") == 0) {
        printf("\"protocolVersion\":\"2025-06-18\",\"capabilities\":{\"tools\":{}},"
               "\"serverInfo\":{\"name\":\"wasi-server\",\"version\":\"1.0.0\"}");
    } else if (strcmp(method, "tools/list") == 0) {
        list_tools();
    } else if (strcmp(method, "tools/call") == 0) {
        find(line, "\"name\":\"", "\"", name);
        find(line, "\"message\":\"", "\"", message);
        run(name, message, answer);
        printf("\"content\":[{\"type\":\"text\",\"text\":\"%s\"}]", answer);
    }
}

static void serve(const char *line)
{
    static char id[TEXT_BYTES];
    static char method[TEXT_BYTES];
    find(line, "\"id\":", ",}", id);
    find(line, "\"method\":\"", "\"", method);
    if (!id[0] || !method[0])
        return;
    printf("{\"jsonrpc\":\"2.0\",\"id\":%s,", id);
    if (strstr("initialize ping tools/list tools/call", method)) {
        printf("\"result\":{");
        print_result(method, line);
    } else {
        printf("\"error\":{\"code\":-32601,\"message\":\"no such method\"");
    }
    printf("}}\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static char text[4 * TEXT_BYTES];
    if (argc == 3) {
        run(argv[1], argv[2], text);
        puts(text);
    } else if (argc == 2 && strcmp(argv[1], "cat") == 0) {
        for (size_t size; (size = fread(text, 1, sizeof(text), stdin)) > 0;)
            fwrite(text, 1, size, stdout);
    } else {
        while (fgets(text, sizeof(text), stdin))
            serve(text);
    }
    return 0;
}
