// In place of qaic's skeleton, which FastRPC's source lacks.
#include "adsp_perf1.h"

int adsp_perf1_skel_handle_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments) {
    enum { OPEN, CLOSE, ENABLE, GET_USECS };
    if (REMOTE_SCALARS_METHOD(scalars) == GET_USECS)
        return adsp_perf1_get_usecs(handle, arguments[1].buf.pv, *(const int *)arguments[0].buf.pv);
    return REMOTE_SCALARS_METHOD(scalars) <= CLOSE ? 0 : AEE_EUNSUPPORTED;
}
