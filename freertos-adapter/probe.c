/* Checks the firmware's FreeRTOSConfig.h, and reports the settings that the Rust code needs.
 * build.rs compiles this file to assembly, and reads the lines that start with "->". */

#include "FreeRTOS.h"
#include "task.h"

#if tskKERNEL_VERSION_MAJOR < 10 || (tskKERNEL_VERSION_MAJOR == 10 && tskKERNEL_VERSION_MINOR < 4)
#error corepool-freertos needs FreeRTOS 10.4 or later
#endif
#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#error corepool-freertos needs configNUMBER_OF_CORES to be 1
#endif
#if portUSING_MPU_WRAPPERS
#error corepool-freertos does not support the MPU ports
#endif
#if !configSUPPORT_STATIC_ALLOCATION
#error corepool-freertos needs configSUPPORT_STATIC_ALLOCATION
#endif
#if !configUSE_TASK_NOTIFICATIONS || configTASK_NOTIFICATION_ARRAY_ENTRIES < 2
#error corepool-freertos takes the last task notification for itself: set configTASK_NOTIFICATION_ARRAY_ENTRIES to 2 or more
#endif
#if !INCLUDE_xTaskGetCurrentTaskHandle
#error corepool-freertos needs INCLUDE_xTaskGetCurrentTaskHandle
#endif
_Static_assert(sizeof(TickType_t) == 4, "corepool-freertos needs 32-bit ticks");
_Static_assert(sizeof(TimeOut_t) == 8 && sizeof(StackType_t) == 4, "this is no Cortex-M port");
_Static_assert(_Alignof(StaticTask_t) <= 8, "a task's control block is aligned to more than 8");

#define REPORT(name, value) __asm__ volatile("\n->" #name " %c0\n" : : "i"((long)(value)))

void probe(void)
{
    REPORT(TICK_RATE_HZ, configTICK_RATE_HZ);
    REPORT(MAX_PRIORITIES, configMAX_PRIORITIES);
    REPORT(USE_PREEMPTION, configUSE_PREEMPTION);
    REPORT(NOTIFICATION_INDEX, configTASK_NOTIFICATION_ARRAY_ENTRIES - 1);
    REPORT(CONTROL_BLOCK_BYTES, sizeof(StaticTask_t));
#ifdef HAS_BASEPRI
    _Static_assert(configMAX_SYSCALL_INTERRUPT_PRIORITY > 0, "a BASEPRI of 0 masks nothing");
    REPORT(MAX_SYSCALL_INTERRUPT_PRIORITY, configMAX_SYSCALL_INTERRUPT_PRIORITY);
#endif
}
