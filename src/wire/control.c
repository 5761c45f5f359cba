#include "wire/control.h"

void guest_launch_free(GuestLaunch *launch)
{
    strlist_free(&launch->argv);
    strlist_free(&launch->env);
    free(launch->cwd);
    strlist_free(&launch->groups);
    strlist_free(&launch->scratch);
    strlist_free(&launch->folders);
    strlist_free(&launch->files);
    strlist_free(&launch->links);
    strlist_free(&launch->binds);
    strlist_free(&launch->kept);
    strlist_free(&launch->host_ports);
    *launch = (GuestLaunch){0};
}

void put_guest_launch(Buf *out, const GuestLaunch *launch)
{
    put_strlist(out, &launch->argv);
    put_strlist(out, &launch->env);
    put_string(out, launch->cwd);
    put_u64(out, launch->disk_bytes);
    put_u32(out, launch->read_only);
    put_u32(out, launch->is_server);
    put_u32(out, launch->is_image);
    put_u32(out, launch->uid);
    put_u32(out, launch->gid);
    put_strlist(out, &launch->groups);
    put_strlist(out, &launch->scratch);
    put_strlist(out, &launch->folders);
    put_strlist(out, &launch->files);
    put_strlist(out, &launch->links);
    put_strlist(out, &launch->binds);
    put_strlist(out, &launch->kept);
    put_strlist(out, &launch->host_ports);
}

static void read_list(Reader *payload, StrList *list, size_t group)
{
    reader_strlist(payload, CONTROL_MAX_TO_AGENT_BYTES, CONTROL_MAX_TO_AGENT_BYTES, list);
    payload->failed |= list->count % group != 0;
}

int guest_launch_read(Reader *payload, GuestLaunch *launch)
{
    read_list(payload, &launch->argv, 1);
    read_list(payload, &launch->env, 1);
    launch->cwd = reader_string(payload, CONTROL_MAX_TO_AGENT_BYTES);
    launch->disk_bytes = reader_u64(payload);
    launch->read_only = reader_below(payload, 2);
    launch->is_server = reader_below(payload, 2);
    launch->is_image = reader_below(payload, 2);
    launch->uid = reader_u32(payload);
    launch->gid = reader_u32(payload);
    read_list(payload, &launch->groups, 1);
    read_list(payload, &launch->scratch, 1);
    read_list(payload, &launch->folders, 1);
    read_list(payload, &launch->files, 2);
    read_list(payload, &launch->links, 2);
    read_list(payload, &launch->binds, 2);
    read_list(payload, &launch->kept, 1);
    read_list(payload, &launch->host_ports, 1);
    payload->failed |= launch->argv.count == 0;
    return reader_finish(payload);
}
